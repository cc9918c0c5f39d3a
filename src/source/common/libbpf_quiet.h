/* Keeps libbpf from printing its failures.  It has one switch for that in the whole process, which
 * a program that uses our library may have set, so that gets its setting back. */
#pragma once

/* The first takes a lock, and the second lets go of it. */
void dps_libbpf_quiet_begin(void);
void dps_libbpf_quiet_end(void);
