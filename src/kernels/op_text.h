/* The operators on values that are held as an address and a length. */
#ifndef PENSTOCK_KERNELS_OP_TEXT_H
#define PENSTOCK_KERNELS_OP_TEXT_H

#include "kernels/op_array.h"
#include "kernels/op_inet.h"
#include "kernels/op_json.h"
#include "kernels/op_like.h"
#include "kernels/op_string.h"

#endif
