/* The cpu backend's plans. */
#ifndef MN_CPU_PLAN_H
#define MN_CPU_PLAN_H

#include "backend/backend.h"

enum { DENSE_VARIANT, SPARSE_VARIANT, LANES_VARIANT };
enum { LARGEST_MEMBER_GROUP = 8 }; /* in the dense and sparse plans */

Status mn_cpu_plan(const Device *device, const Job *job, Plan *plan);

#endif
