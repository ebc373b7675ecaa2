if HAVE_CRITERION
check_PROGRAMS += tests/injection-tests
endif

tests_injection_tests_SOURCES = %D%/disturbed.c %D%/engine_faults.c %D%/features.c %D%/features.h \
	%D%/inject.c %D%/inject.h %D%/killed_owners.c %D%/rig.c %D%/rig.h %D%/services.c \
	%D%/sweep.c %D%/trial.c %D%/trial.h
tests_injection_tests_CPPFLAGS = $(TEST_CPPFLAGS)
tests_injection_tests_LDADD = $(TEST_LIBS)
tests_injection_tests_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup \
	-Wl,--wrap=strndup,--wrap=realpath,--wrap=fdopendir,--wrap=pipe2,--wrap=socketpair \
	-Wl,--wrap=eventfd,--wrap=posix_spawn,--wrap=read,--wrap=write

EXTRA_DIST += doc/faults.md %D%/faulty.sh %D%/replay.sh %D%/run.sh

.PHONY: soak soak-faults
soak: soak-faults
soak-faults: test-programs
	SBX_TEST_SOAK=1 SBX_TEST_BUILD='$(abs_top_builddir)' $(SHELL) $(top_srcdir)/tests/matrix.sh faults
