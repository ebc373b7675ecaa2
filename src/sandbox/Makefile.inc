src_libcore_la_SOURCES += %D%/sandbox.h
src_libcore_la_SOURCES += %D%/transfer.h
