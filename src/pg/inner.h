/* Building the tables that a pipeline's joins probe. */
#ifndef PENSTOCK_PG_INNER_H
#define PENSTOCK_PG_INNER_H

#include "pg/pass.h"

/* False if they do not fit the budget, or the engine is lost. */
bool inner_build_tables(Pipeline *pipeline, Workspace *workspace);

#endif
