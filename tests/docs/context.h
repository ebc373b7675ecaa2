/* What the pages' fragments of C take for granted. */
#include <sandbox-cli/fake.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern struct sbx_engine *engine;
extern struct sbx_spec *spec;
extern struct sbx_sandbox *sandbox;
extern struct sbx_error *error;
extern const char *script;
extern void *connection;

void code_under_test(struct sbx_sandbox *sandbox);
int ssh_exec(void *self, struct sbx_call *call);
int ssh_put(void *self, struct sbx_call *call);
int ssh_get(void *self, struct sbx_call *call);
int ssh_list(void *self, struct sbx_call *call);
int ssh_remove(void *self, struct sbx_call *call);
