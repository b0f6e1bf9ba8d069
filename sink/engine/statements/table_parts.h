/* What CREATE TABLE and ALTER TABLE share: column definitions and table properties. */
#pragma once

#include "sink/engine/catalog/constraints.h"
#include "sink/engine/statements/ddl.h"

typedef struct {
    Column column; /* its type is TYPE_NULL if none was written */
    Position position;
} ColumnDefinition;

extern const PropertyRule table_rules[];

/* A name, a type and options. Constraints written with the column join `constraints`. */
ColumnDefinition table_parse_column(Parser *parser, ConstraintList *constraints);

/* Takes CLUSTER BY (...), if that is next. */
bool table_accept_clustering(Parser *parser);
void table_notice_clustering(Run *run);

/* These edit a copy of a table in run->arena. Add the columns before their constraints. */
MUST_CHECK bool table_add_column(Run *run, Object *table, const ColumnDefinition *definition,
                                 Error *error);
MUST_CHECK bool table_add_constraints(Run *run, Object *table, const ConstraintList *constraints,
                                      Error *error);

/* Fails unless ingest, too, could give the column its default. */
MUST_CHECK bool table_check_default(Run *run, const Object *table, const Column *column,
                                    Error *error);
