# For example: make coverage LEGS='unit fake'
.PHONY: coverage
coverage:
	MAKEFLAGS= $(SHELL) $(top_srcdir)/%D%/measure.sh '$(abs_top_builddir)/coverage' $(LEGS)
