/* The release that this build of the stand-in plays: STANDIN_RELEASE is 100 * major + minor. */
#pragma once

#ifndef STANDIN_RELEASE
#define STANDIN_RELEASE 200
#endif

#define DOCA_VER_MAJOR (STANDIN_RELEASE / 100)
#define DOCA_VER_MINOR (STANDIN_RELEASE % 100)

#define STANDIN_SINCE(release) (STANDIN_RELEASE >= (release))
#define STANDIN_B STANDIN_SINCE(202)
#define STANDIN_C STANDIN_SINCE(205)
#define STANDIN_D STANDIN_SINCE(207)
#define STANDIN_E STANDIN_SINCE(209)
#define STANDIN_F STANDIN_SINCE(302)
#define STANDIN_G STANDIN_SINCE(303)

/* 2.6 has the symbols of C, but already takes the condition of D in a control entry. */
#define STANDIN_CONDITIONS STANDIN_SINCE(206)

const char *doca_version_runtime(void);
