if HAVE_CRITERION
check_PROGRAMS += tests/unit-tests tests/conformance-tests tests/engine-tests tests/lifecycle-tests
check_LIBRARIES = tests/libsupport.a
endif

TEST_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/tests $(CRITERION_CFLAGS) \
	-DBUILD_DIRECTORY='"$(abs_top_builddir)"' -DSOURCE_DIRECTORY='"$(abs_top_srcdir)"'
TEST_LIBS = tests/libsupport.a src/libcore.la $(CRITERION_LIBS)

tests_libsupport_a_SOURCES = %D%/support/containers.c %D%/support/engines.c %D%/support/host.c \
	%D%/support/sandboxes.c %D%/support/settings.c %D%/support/settings.h %D%/support/commands.c \
	%D%/support/spec.c %D%/support/test.c
tests_libsupport_a_CPPFLAGS = $(TEST_CPPFLAGS)

tests_unit_tests_SOURCES = %D%/support/support.h
tests_unit_tests_CPPFLAGS = $(TEST_CPPFLAGS)
tests_unit_tests_LDADD = $(TEST_LIBS)
tests_conformance_tests_SOURCES = %D%/support/support.h
tests_conformance_tests_CPPFLAGS = $(TEST_CPPFLAGS)
tests_conformance_tests_LDADD = $(TEST_LIBS)
tests_engine_tests_SOURCES = %D%/support/support.h
tests_engine_tests_CPPFLAGS = $(TEST_CPPFLAGS)
tests_engine_tests_LDADD = $(TEST_LIBS)
tests_lifecycle_tests_SOURCES = %D%/support/support.h
tests_lifecycle_tests_CPPFLAGS = $(TEST_CPPFLAGS)
tests_lifecycle_tests_LDADD = $(TEST_LIBS)

include %D%/unit/Makefile.inc
include %D%/conformance/Makefile.inc
include %D%/engine/Makefile.inc
include %D%/lifecycle/Makefile.inc
