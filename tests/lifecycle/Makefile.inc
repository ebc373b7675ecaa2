tests_lifecycle_tests_SOURCES += %D%/channel.c
tests_lifecycle_tests_SOURCES += %D%/transfer.c
tests_lifecycle_tests_SOURCES += %D%/repository.c
