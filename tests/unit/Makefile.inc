tests_unit_tests_SOURCES += %D%/support.c
