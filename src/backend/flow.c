#include "backend/flow.h"

#include "engine/diagnose.h"

static int handle(struct flow *flow, const struct process_event *event, struct process *process,
                  struct op *op)
{
    if (event->kind == PROCESS_STDOUT && flow->output)
        return flow->output(flow->data, event->data, event->len);
    if (event->kind == PROCESS_WANTS_INPUT && flow->feed)
        return flow->feed(flow->data, process);
    if (event->kind == PROCESS_STDERR)
        engine_text_add(&flow->said, event->data, event->len, op);
    return event->kind == PROCESS_CANCELLED ? op_check(op) : 0;
}

int flow_run(struct flow *flow, const struct sbx_engine *engine, struct process *process,
             struct op *op)
{
    struct process_wait wait = {.deadline = clock_now() + engine->timeout_ms,
                                .cancellable = !flow->uncancellable};
    struct process_event event;

    for (;;) {
        wait.has_input = flow->feed && !flow->waiting && !process->end_input;
        TRY(process_next(process, &wait, &event, op));
        TRY(handle(flow, &event, process, op));
        if (flow->done || event.kind == PROCESS_ENDED)
            return 0;
        bool moved = event.kind == PROCESS_STDOUT || event.kind == PROCESS_WANTS_INPUT;
        if (moved && !flow->waiting)
            wait.deadline = clock_now() + engine->timeout_ms;
        else if (clock_now() >= wait.deadline)
            return engine_timed_out(engine, flow->phase, engine->timeout_ms, &flow->said, op);
    }
}
