/*
 * Every threshold of a finding: its name in code, its key in [findings], its kind and its default.
 * docs/findings.md explains each. The file is read once for each use of the list.
 */
THRESHOLD(LOST_SHARE, "lost_share", share, "5%")
THRESHOLD(LOST_TIME, "lost_time", time, "200ms")
THRESHOLD(IMBALANCE_SHARE, "imbalance_share", share, "8%")
THRESHOLD(IO_SHARE, "io_share", share, "8%")
THRESHOLD(RETRANSMIT_SHARE, "retransmit_share", share, "0.1%")
THRESHOLD(LINK_FULL, "link_full", share, "80%")
THRESHOLD(IDLE_SHARE, "idle_share", share, "25%")
THRESHOLD(IDLE_TIME, "idle_time", time, "1s")
THRESHOLD(GROWTH_SIZE, "growth_size", size, "32M")
THRESHOLD(GROWTH_SHARE, "growth_share", share, "20%")
THRESHOLD(GROWTH_TIME, "growth_time", time, "2s")
THRESHOLD(MEMORY_FULL, "memory_full", share, "90%")
THRESHOLD(HANG_TIMEOUT, "hang_timeout", time, "1m")
