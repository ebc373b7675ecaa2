tests_lifecycle_tests_SOURCES += %D%/channel.c
