EXTRA_DIST += doc/security.md %D%/load.c %D%/run.sh

.PHONY: soak soak-load
soak: soak-load
soak-load: all
	SBX_TEST_SOAK=1 SBX_TEST_JOBS=1 SBX_TEST_BUILD='$(abs_top_builddir)' \
		$(SHELL) $(top_srcdir)/tests/matrix.sh soak
	grep -h '^#' test-logs/soak-*.log
