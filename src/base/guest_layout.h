/* Where the guest lives in a container, and how it is run.
 *
 *   GUEST_PATH init LIFETIME [lease]  PID 1: reaps orphans, and exits after LIFETIME seconds (0:
 *                                     never). With `lease` it prints INIT_READY on stderr, serves
 *                                     a channel on stdin and stdout, and exits when stdin closes.
 *   GUEST_PATH serve                  serves a channel
 *   GUEST_PATH job ...                answers a request of base/job_protocol.h
 *   GUEST_PATH probe                  prints INIT_READY on stderr and exits */
#pragma once

#define GUEST_NAME "sandbox-cli-guest"
#define GUEST_DIRECTORY "/.sbx"
/* The number is the protocol's, so a later release can put its guest beside this one. */
#define GUEST_PATH GUEST_DIRECTORY "/guest-1"
/* Mode 1777, for records and logs that must stay out of the working directory. */
#define GUEST_STATE_DIRECTORY GUEST_DIRECTORY "/state"
/* Takes its place in a container that was not created with the guest. */
#define FALLBACK_STATE_DIRECTORY "/tmp/.sbx"

/* $0 of the shell that is PID 1 in a container without the guest. */
#define INIT_SCRIPT_NAME "sandbox-cli-init"

#define INIT_READY "sandbox-cli: ready\n"
/* From `init lease` on stderr, when its channel has died and the container lives on. */
#define INIT_CHANNEL_LOST "sandbox-cli: channel lost\n"
