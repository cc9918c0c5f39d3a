/* A fault for diagnose to find: in a network namespace of its own, a collector that reads nothing
 * is sent more datagrams than its buffer holds.  It needs root, and touches no other namespace. */
#include <arpa/inet.h>
#include <err.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define PORT 9000
#define N_DATAGRAMS 5000

int main(void)
{
    if (unshare(CLONE_NEWNET))
        err(1, "cannot make a network namespace");
    int collector = socket(AF_INET, SOCK_DGRAM, 0), sender = socket(AF_INET, SOCK_DGRAM, 0);
    struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
    struct sockaddr_in address = { AF_INET, htons(PORT), { htonl(INADDR_LOOPBACK) } };
    if (collector < 0 || sender < 0 || ioctl(collector, SIOCSIFFLAGS, &loopback) ||
        bind(collector, (struct sockaddr *)&address, sizeof address) ||
        connect(sender, (struct sockaddr *)&address, sizeof address))
        err(1, "cannot open the sockets");

    static const char datagram[1000];
    for (int i = 0; i < N_DATAGRAMS; i++) {
        if (send(sender, datagram, sizeof datagram, 0) < 0)
            err(1, "cannot send");
        usleep(300);
    }
    printf("Sent %d datagrams to a socket that nobody reads.\n\n", N_DATAGRAMS);
    return 0;
}
