# Linked with the convenience libraries, so that the build tree holds a real executable.
bin_PROGRAMS += src/sandbox-cli
src_sandbox_cli_SOURCES = %D%/main.c
src_sandbox_cli_LDADD = src/libfront.la src/libcore.la

# The command and the MCP server without main(), in reach of tests and other programs.
noinst_LTLIBRARIES += src/libfront.la
src_libfront_la_SOURCES =
src_libfront_la_SOURCES += %D%/args.c
src_libfront_la_SOURCES += %D%/args.h
src_libfront_la_SOURCES += %D%/cli.c
src_libfront_la_SOURCES += %D%/cli.h
src_libfront_la_SOURCES += %D%/console.c
src_libfront_la_SOURCES += %D%/console.h
src_libfront_la_SOURCES += %D%/containers.c
src_libfront_la_SOURCES += %D%/doctor.c
src_libfront_la_SOURCES += %D%/edit.c
src_libfront_la_SOURCES += %D%/exec.c
src_libfront_la_SOURCES += %D%/help.c
src_libfront_la_SOURCES += %D%/owned.h
src_libfront_la_SOURCES += %D%/read.c
src_libfront_la_SOURCES += %D%/render.h
src_libfront_la_SOURCES += %D%/render_json.c
src_libfront_la_SOURCES += %D%/render_text.c
src_libfront_la_SOURCES += %D%/require.c
src_libfront_la_SOURCES += %D%/run.c
src_libfront_la_SOURCES += %D%/search.c
src_libfront_la_SOURCES += %D%/setup.c
src_libfront_la_SOURCES += %D%/signals.c
src_libfront_la_SOURCES += %D%/suggest.c
src_libfront_la_SOURCES += %D%/tables.c
src_libfront_la_SOURCES += %D%/tables.h
src_libfront_la_SOURCES += %D%/transfer.c
src_libfront_la_SOURCES += %D%/values.c
src_libfront_la_SOURCES += %D%/job.c
src_libfront_la_SOURCES += %D%/render_job.c
src_libfront_la_SOURCES += %D%/render_job.h
src_libfront_la_SOURCES += %D%/shell.c
