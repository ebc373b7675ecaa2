tests_lifecycle_tests_SOURCES += %D%/channel.c
tests_lifecycle_tests_SOURCES += %D%/transfer.c
tests_lifecycle_tests_SOURCES += %D%/repository.c
tests_lifecycle_tests_SOURCES += %D%/cli_containers.c
tests_lifecycle_tests_SOURCES += %D%/cli_exec.c
tests_lifecycle_tests_SOURCES += %D%/cli_files.c
tests_lifecycle_tests_SOURCES += %D%/cli_run.c
