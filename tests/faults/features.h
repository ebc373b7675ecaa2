/* More operations for a trial: the features that are built on commands, transfers and containers.
 */
#pragma once

#include "faults/trial.h"

/* These need the trial's sandbox and files. */
extern const struct operation feature_operations[10];

/* These work on the container that has the trial's label, and leave it there. */
int trial_list_and_gc(struct trial *trial);
int trial_reuse(struct trial *trial);
/* Makes a snapshot with the trial's name, finds it in the list, and removes it. */
int trial_snapshot(struct trial *trial);
