#include "support/support.h"

SUITE(support);

Test(support, host_scripts_see_the_tests_files_and_report_their_end)
{
    test_write_file("a/it's", "x\0y", 3, 0640);
    struct host_run run = test_host("cat a/*; stat -c %%a a/* >&2; ls >&2; exit 7");

    cr_assert_eq(run.status, 7);
    cr_assert_eq(run.out_len, 3);
    cr_assert_arr_eq(run.out, "x\0y", 3);
    cr_assert_str_eq(run.err, "640\na\n");
    cr_assert_eq(test_host("kill -INT $$").status, 130);
}
