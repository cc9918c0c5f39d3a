/* A release of DOCA that does not exist, in which a name that we export has 14 arguments, doubles
 * among them.  As a library it is that function; as a program, its caller. */
#include <errno.h>
#include <stdio.h>

const char *doca_version_runtime(void);
double doca_flow_pipe_control_add_entry(long a, long b, long c, long d, long e, long f, long g,
                                        long h, long i, long j, long k, long l, long m, long n,
                                        double x, double y);

#ifdef AS_LIBRARY
const char *doca_version_runtime(void)
{
    return "9.1.0001";
}

double doca_flow_pipe_control_add_entry(long a, long b, long c, long d, long e, long f, long g,
                                        long h, long i, long j, long k, long l, long m, long n,
                                        double x, double y)
{
    printf("%ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %g %g errno %d\n", a, b, c, d,
           e, f, g, h, i, j, k, l, m, n, x, y, errno);
    return x * y;
}
#else
int main(void)
{
    for (int round = 0; round < 2; round++) {
        errno = ENOTTY;
        printf("%g\n", doca_flow_pipe_control_add_entry(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13,
                                                        14, 1.5, 3));
    }
    return 0;
}
#endif
