src_libcore_la_SOURCES += %D%/sandbox.h
