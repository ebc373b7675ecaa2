/* The backend in memory. self is a struct sbx_fake. */
#pragma once

#include <pthread.h>
#include <sandbox-cli/fake.h>

#include "backend/fake/tree.h"

#define FAKE_WORKDIR "/workspace"

struct sbx_fake_event {
    enum sbx_fake_kind kind;
    char *path;
    struct strv argv;
    struct strv env;
    struct fake_content *content;
    int mode;
};

struct sbx_fake {
    atomic_uint refs;
    pthread_mutex_t lock; /* all that follows; never held while a user's callback runs */
    struct fake_node *root;
    sbx_fake_exec_fn exec;
    void *exec_data;
    struct sbx_fake_event **events;
    size_t event_count;
    size_t event_capacity;
    size_t open_count; /* events has room for the close of each, which cannot fail */
};

extern const struct sbx_backend fake_backend;

/* Records an open, and takes the reference that fake_backend.close gives up. */
int fake_attach(struct sbx_fake *fake, struct sbx_error **error);
void fake_detach(void *self);

/* Adds an event, with the lock held. Returns NULL when memory runs out. */
struct sbx_fake_event *fake_record(struct sbx_fake *fake, enum sbx_fake_kind kind,
                                   const char *path);
void fake_record_free(struct sbx_fake *fake);
