#include "sandbox/transfer/filter.h"

#include <string.h>

#include "base/path.h"
#include "sandbox/transfer/batch.h"

int tree_filter_init(struct tree_filter *filter, const struct sbx_batch *batch,
                     struct sbx_error **error)
{
    filter->reads_gitignore = batch->flags & SBX_BATCH_GITIGNORE;
    for (size_t i = 0; i < batch->excludes.count; i++)
        ignore_add(&filter->excludes, "", batch->excludes.items[i],
                   strlen(batch->excludes.items[i]));
    filter->globs = calloc(batch->globs.count + 1, sizeof(struct glob *));
    if (filter->excludes.failed || !filter->globs)
        return error_no_memory(error);
    for (size_t i = 0; i < batch->globs.count; i++, filter->glob_count++)
        TRY(glob_compile(batch->globs.items[i], &filter->globs[i], error));
    return 0;
}

bool tree_filter_passes(struct tree_filter *filter, struct ignore *gitignore, const char *path,
                        bool is_directory)
{
    enum ignore_verdict by_tree = ignore_judge(gitignore, path, is_directory);
    enum ignore_verdict by_caller = ignore_judge(&filter->excludes, path, is_directory);

    if (filter->reads_gitignore && strcmp(path_base(path), ".git") == 0)
        return false;
    if ((by_caller == IGNORE_NO_RULE ? by_tree : by_caller) == IGNORE_DROP)
        return false;
    for (size_t i = 0; i < filter->glob_count; i++)
        if ((is_directory ? glob_may_enter : glob_match)(filter->globs[i], path))
            return true;
    return filter->glob_count == 0;
}

void tree_filter_free(struct tree_filter *filter)
{
    for (size_t i = 0; i < filter->glob_count; i++)
        glob_free(filter->globs[i]);
    free(filter->globs);
    ignore_free(&filter->excludes);
}
