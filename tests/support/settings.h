/* What the files of the support library share. */
#pragma once

#include "support/support.h"

/* Returns the value of SBX_TEST_<name>, or NULL if it is unset or empty. */
const char *setting(const char *name);
/* As setting(), but the test goes no further without a value. */
const char *required_setting(const char *name);
/* Returns the image under test, or NULL. */
const char *image_setting(void);
/* Returns the backend for a real engine. */
const char *backend_setting(void);

/* Returns a word that no other test has, and that no earlier call returned. */
const char *unique_word(void);
/* Returns a new path for a file that the test does not see in test_directory(). */
const char *scratch_path(void);
/* Runs a script with the host's sh, and returns its status as sh reports it, or -1. It asserts
 * nothing, so it can run after the test's end. */
int run_script(const char *script, const char *out_path, const char *err_path);
/* Returns text as one word of sh. */
const char *quoted(const char *text);
