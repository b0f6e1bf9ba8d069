/* The table function INFER_SCHEMA. The thread of the statement calls. */
#pragma once

#include "sink/engine/sql/binder.h"

/* TABLE(INFER_SCHEMA(LOCATION => '@stage', FILE_FORMAT => 'name')) */
MUST_CHECK const Plan *infer_schema_bind(Binder *binder, const CallRequest *request);
