/* A container's quotas are found in either version of cgroups, laid out here as Linux does. */
#include "base/host.h"
#include "support/files.h"

#define GROUPS "sys/fs/cgroup/"

static void assert_allowed(uint64_t cores, uint64_t bytes) {
  assert_int_equal(mn_cgroup_cores(".", 64), cores);
  assert_int_equal(mn_cgroup_memory(".", 1000000), bytes);
}

static void version_2_gives_the_tightest_group(void **state) {
  (void)state;
  assert_allowed(64, 1000000);
  write_text("proc/self/cgroup", "0::/outer/inner\n");
  write_text(GROUPS "outer/inner/cpu.max", "max 100000\n");
  write_text(GROUPS "outer/inner/memory.max", "max\n");
  assert_allowed(64, 1000000);
  write_text(GROUPS "outer/cpu.max", "250000 100000\n");
  write_text(GROUPS "outer/memory.max", "4096\n");
  write_text(GROUPS "outer/inner/memory.max", "8192\n");
  assert_allowed(3, 4096);
}

static void version_1_has_a_group_for_each_controller(void **state) {
  (void)state;
  write_text("proc/self/cgroup", "4:memory:/one\n3:cpuset:/\n1:cpu:/other\n0::/\n");
  write_text(GROUPS "cpu/other/cpu.cfs_quota_us", "-1\n");
  write_text(GROUPS "cpu/other/cpu.cfs_period_us", "100000\n");
  write_text(GROUPS "memory/one/memory.limit_in_bytes", "9223372036854771712\n");
  assert_allowed(64, 1000000);
  write_text(GROUPS "cpu/other/cpu.cfs_quota_us", "50000\n");
  write_text(GROUPS "memory/one/memory.limit_in_bytes", "4096\n");
  assert_allowed(1, 4096);
}

static void a_container_has_its_own_group_at_the_root(void **state) {
  (void)state;
  write_text("proc/self/cgroup", "11:memory:/docker/0a1b\n10:cpu,cpuacct:/docker/0a1b\n");
  write_text(GROUPS "cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  write_text(GROUPS "cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write_text(GROUPS "memory/memory.limit_in_bytes", "4096\n");
  assert_allowed(2, 4096);
}

static void controllers_come_in_any_order_and_grouping(void **state) {
  (void)state;
  static const char *const lists[] = {"cpuacct,cpu", "cpu,cpuacct", "cpuset,cpu,cpuacct,memory"};
  write_text(GROUPS "cpuset/cpu.cfs_quota_us", "100000\n");
  write_text(GROUPS "cpuset/cpu.cfs_period_us", "100000\n");
  write_text(GROUPS "mount/job/cpu.cfs_quota_us", "300000\n");
  write_text(GROUPS "mount/job/cpu.cfs_period_us", "100000\n");
  write_text(GROUPS "mount/job/memory.limit_in_bytes", "4096\n");
  for (size_t i = 0; i < COUNT(lists) * COUNT(lists); i++) {
    const char *listed = lists[i / COUNT(lists)], *mounted = lists[i % COUNT(lists)];
    char text[128];
    snprintf(text, sizeof text, "5:name=systemd:/a:cpu:/b\n4:%s:/job\n", listed);
    write_text("proc/self/cgroup", text);
    snprintf(text, sizeof text, GROUPS "%s", mounted);
    assert_int_equal(rename(GROUPS "mount", text), 0);
    assert_allowed(3, strstr(listed, "memory") && strstr(mounted, "memory") ? 4096 : 1000000);
    assert_int_equal(rename(text, GROUPS "mount"), 0);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(version_2_gives_the_tightest_group),
      scratch_test(version_1_has_a_group_for_each_controller),
      scratch_test(a_container_has_its_own_group_at_the_root),
      scratch_test(controllers_come_in_any_order_and_grouping),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
