src_libcore_la_SOURCES += %D%/provision.h
