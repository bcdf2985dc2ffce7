#include "manager/protocol/own_socket.h"

#include "os-shim/linux.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define OWN_PREFIX "@claims-"

/* netlink(7) asks for this much room, so that no reply is cut short. */
enum { REPLY_BYTES = 8192 };

bool own_socket_may_move(const struct address *address)
{
    return strncmp(address->text, OWN_PREFIX, strlen(OWN_PREFIX)) == 0;
}

bool own_socket_substitute(const struct address *address, struct address *out)
{
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) != sizeof random)
        return false;
    *out = *address;
    const size_t length = strlen(out->text), room = sizeof out->text - length;
    errno = ENAMETOOLONG;
    return (size_t)snprintf(out->text + length, room, "+%016" PRIx64, random) < room;
}

/* False unless the reply describes a socket of this user with an abstract name. */
static bool read_own_name(struct nlmsghdr *reply, struct address *out)
{
    bool is_own = false;
    memset(out->text, 0, sizeof out->text);
    char *at = (char *)NLMSG_DATA(reply) + NLMSG_ALIGN(sizeof(struct unix_diag_msg));
    for (const char *end = (char *)reply + reply->nlmsg_len; at < end;) {
        struct rtattr attribute;
        memcpy(&attribute, at, sizeof attribute);
        const char *value = at + RTA_LENGTH(0);
        const size_t size = attribute.rta_len - RTA_LENGTH(0);
        if (attribute.rta_type == LINUX_UNIX_DIAG_UID) {
            is_own = memcmp(value, &(uint32_t){geteuid()}, sizeof(uint32_t)) == 0;
        } else if (attribute.rta_type == UNIX_DIAG_NAME && size < sizeof out->text &&
                   value[0] == '\0') {
            memcpy(out->text, value, size);
            out->text[0] = '@';
        }
        at += RTA_ALIGN(attribute.rta_len);
    }
    return is_own && out->text[0] == '@';
}

static bool stands_for(const struct address *found, const struct address *address)
{
    const size_t length = strlen(address->text);
    return strncmp(found->text, address->text, length) == 0 &&
           (found->text[length] == '\0' || found->text[length] == '+');
}

static enum own_socket_search read_replies(int kernel, const struct address *address,
                                           const struct address *except, struct address *out)
{
    struct nlmsghdr replies[REPLY_BYTES / sizeof(struct nlmsghdr)];
    struct address found = *address;
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(recv(kernel, replies, sizeof replies, 0))) > 0;)
        for (size_t at = 0; at < (size_t)size;) {
            struct nlmsghdr *reply = (void *)((char *)replies + at);
            if (reply->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return reply->nlmsg_type == NLMSG_DONE &&
                               memcmp(NLMSG_DATA(reply), &(int){0}, sizeof(int)) == 0
                           ? OWN_SOCKET_NONE
                           : OWN_SOCKET_UNKNOWN;
            if (read_own_name(reply, &found) && stands_for(&found, address) &&
                (except == NULL || strcmp(found.text, except->text) != 0)) {
                *out = found;
                return OWN_SOCKET_FOUND;
            }
            at += NLMSG_ALIGN(reply->nlmsg_len);
        }
    return OWN_SOCKET_UNKNOWN;
}

enum own_socket_search own_socket_find(const struct address *address, const struct address *except,
                                       struct address *out)
{
    const struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        {.nlmsg_len = sizeof request,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
        {.sdiag_family = AF_UNIX,
         .udiag_states = 1U << TCP_LISTEN,
         .udiag_show = UDIAG_SHOW_NAME | LINUX_UDIAG_SHOW_UID},
    };
    const int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return OWN_SOCKET_UNKNOWN;
    const enum own_socket_search result = send(kernel, &request, sizeof request, 0) > 0
                                              ? read_replies(kernel, address, except, out)
                                              : OWN_SOCKET_UNKNOWN;
    close(kernel);
    return result;
}
