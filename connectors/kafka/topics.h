/* topics.h: creating and checking the topics that we write. broker.h has the contract. */
#pragma once

#include "connectors/kafka/admin.h"

bool topics_prepare(struct admin *admin, struct topic_spec *specs, size_t count, struct error *err);
