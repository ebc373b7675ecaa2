#include "backend/direct/direct.h"

const struct sbx_backend direct_backend = {
    .size = sizeof(struct sbx_backend),
    .name = "direct",
    .exec = direct_exec,
    .put = direct_put,
    .get = direct_get,
    .list = direct_list,
    .remove = direct_remove,
};
