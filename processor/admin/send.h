/* send.h: how a command's decision reaches a pipeline, running or not. */
#pragma once

#include "processor/protocol/requests.h"
#include "processor/query/view.h"

/* Hands control messages to the group, or to the state folder's writer. */
bool send_control(struct view *view, const struct request *requests, size_t count,
                  struct error *err);
