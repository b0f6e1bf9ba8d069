/* The handlers of the Snowpipe Streaming API, and what they share. */
#pragma once

#include "connector/server/snowflake/protocol.h"

ApiHandler streaming_hostname;
ApiHandler streaming_token;
ApiHandler streaming_open;
ApiHandler streaming_append;
ApiHandler streaming_status;
ApiHandler streaming_drop;
ApiHandler streaming_pipe_info;
ApiHandler streaming_telemetry;

/* Whether the client is Snowflake's SDK, which expects other answers in two places. */
bool streaming_is_sdk(const ApiCall *call);
