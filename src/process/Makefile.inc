src_libcore_la_SOURCES += %D%/libexec.c
src_libcore_la_SOURCES += %D%/libexec.h
src_libcore_la_SOURCES += %D%/process.h
src_libcore_la_SOURCES += %D%/pump.c
src_libcore_la_SOURCES += %D%/spawn.c
