/*
 * Every detector, in the order in which they run; each can see the findings of those before it.
 * The file is read once for each use of the list.
 */
DETECTOR(detect_interference)
DETECTOR(detect_cpu_shared)
DETECTOR(detect_throttled)
DETECTOR(detect_io_bound)
DETECTOR(detect_memory_pressure)
DETECTOR(detect_memory_growth)
DETECTOR(detect_network)
DETECTOR(detect_imbalance)
DETECTOR(detect_idle_cores)
DETECTOR(detect_hang)
DETECTOR(detect_crash)
