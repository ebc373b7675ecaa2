tests_conformance_tests_SOURCES += %D%/transfer.c
tests_conformance_tests_SOURCES += %D%/write.c
