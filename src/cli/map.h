/* How commands show a volume. */
#ifndef PENSTOCK_CLI_MAP_H
#define PENSTOCK_CLI_MAP_H

#include <json-c/json.h>

#include "storage/volume.h"

void map_print_volume(const struct storage_volume *volume);

/* An object with "volume", "chunk_bytes" and the array "drives". */
json_object *map_volume_json(const struct storage_volume *volume);

#endif
