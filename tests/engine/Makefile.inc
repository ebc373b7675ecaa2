tests_engine_tests_SOURCES += %D%/exec.c
tests_engine_tests_SOURCES += %D%/stop.c
tests_engine_tests_SOURCES += %D%/transfer.c
tests_engine_tests_SOURCES += %D%/special_files.c
tests_engine_tests_SOURCES += %D%/put.c
tests_engine_tests_SOURCES += %D%/get.c
tests_engine_tests_SOURCES += %D%/jobs.c
