#include "os-shim/cgroup.h"
#include "tests/os-shim/cpus.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

static char root[] = "/tmp/claims-cgroup-XXXXXX";
static struct cgroups groups;

static void make_root(void)
{
    cr_assert_not_null(mkdtemp(root));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_root(void)
{
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(cgroup, .init = make_root, .fini = remove_root, .timeout = 10);

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root) + 1; (slash = strchr(slash, '/')) != NULL; slash++) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    cr_assert(file != NULL && fprintf(file, "%s\n", text) > 0 && fclose(file) == 0);
}

static void mount_groups(const char *mounts, const char *membership)
{
    put("proc/self/mountinfo", mounts);
    put("proc/self/cgroup", membership);
    cgroups_init(&groups, root);
}

static void mount_version_2(const char *membership)
{
    mount_groups("22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                 "30 22 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate",
                 membership);
}

static void mount_both_versions(void)
{
    mount_groups("30 22 0:26 / /cg/unified rw - cgroup2 cgroup2 rw\n"
                 "31 22 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                 "32 22 0:28 / /cg/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct",
                 "4:cpuset:/set\n3:cpu,cpuacct:/job/step\n0::/other");
}

static void expect_allowed(const char *expected)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    hwloc_bitmap_set_range(cpus, 0, 2047);
    cgroups_restrict(&groups, cpus);
    expect_cpus(cpus, expected);
}

Test(cgroup, no_files_mean_no_limits)
{
    cgroups_init(&groups, root);
    cr_expect_eq(cgroups_quota(&groups), CLAIM_ALL);
    expect_allowed("0-2047");
}

Test(cgroup, the_tightest_quota_among_the_ancestors_counts)
{
    mount_version_2("0::/pod/a:b/task");
    put("cg/pod/a:b/task/cpu.max", "max 100000");
    cr_expect_eq(cgroups_quota(&groups), CLAIM_ALL);
    put("cg/pod/a:b/task/cpu.max", "800000 100000");
    cr_expect_eq(cgroups_quota(&groups), 8);
    put("cg/pod/cpu.max", "145000 50000");
    cr_expect_eq(cgroups_quota(&groups), 2);
    put("cg/cpu.max", "10000 100000");
    cr_expect_eq(cgroups_quota(&groups), 1);
}

Test(cgroup, version_1_has_quotas_and_cpusets_too)
{
    mount_both_versions();
    put("cg/cpu,cpuacct/job/step/cpu.cfs_quota_us", "-1");
    put("cg/cpu,cpuacct/job/step/cpu.cfs_period_us", "100000");
    put("cg/cpu,cpuacct/job/cpu.cfs_quota_us", "200000");
    put("cg/cpu,cpuacct/job/cpu.cfs_period_us", "100000");
    put("cg/cpuset/set/cpuset.effective_cpus", "4-5,1500");
    cr_expect_eq(cgroups_quota(&groups), 2);
    expect_allowed("4-5,1500");
}

Test(cgroup, a_container_sees_its_group_at_the_top_of_the_mount)
{
    mount_groups("31 22 0:28 /docker/a /elsewhere ro - cgroup cgroup rw,cpu\n"
                 "32 22 0:28 /docker/ab /c\\040g ro - cgroup cgroup rw,cpu",
                 "3:cpu:/docker/ab");
    put("c g/cpu.cfs_quota_us", "300000");
    put("c g/cpu.cfs_period_us", "100000");
    cr_expect_eq(cgroups_quota(&groups), 3);
}

Test(cgroup, changes_under_a_running_program_are_seen)
{
    mount_version_2("0::/job/step");
    put("cg/job/cpuset.cpus.effective", "0-7");
    expect_allowed("0-7");
    put("cg/job/cpuset.cpus.effective", "2-5");
    expect_allowed("2-5");
    put("sys/devices/system/cpu/online", "0-2,4-63");
    expect_allowed("2,4-5");
    put("cg/moved/cpuset.cpus.effective", "9");
    put("proc/self/cgroup", "0::/moved");
    expect_allowed("9");
}

Test(cgroup, malformed_files_set_no_limit)
{
    mount_groups(" - cgroup2\n1 - cgroup x y\n30 22 0:26 / /cg rw - cgroup2 none rw", "junk\n0::/");
    put("cg/cpu.max", "100000 0");
    put("cg/cpuset.cpus.effective", "");
    cr_expect_eq(cgroups_quota(&groups), CLAIM_ALL);
    expect_allowed("0-2047");
}
