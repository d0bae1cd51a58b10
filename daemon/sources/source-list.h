/*
 * Every source, in the order in which they are read. SOURCE(x) stands for `x_source`. The file is
 * read once for each use of the list.
 */
SOURCE(cpu)
SOURCE(memory)
SOURCE(disk)
SOURCE(infiniband)
SOURCE(net) /* takes the bytes that infiniband has read */
SOURCE(load)
SOURCE(pressure)
SOURCE(fs)
SOURCE(paging)
SOURCE(tcp)
SOURCE(numa)
SOURCE(energy)
SOURCE(link)
SOURCE(self)
/* The scan is slow and varies in length, so it follows all that it could delay in each tick. */
SOURCE(tasks)
SOURCE(agent)
SOURCE(cgroup)
SOURCE(perf)
SOURCE(interrupts)
SOURCE(frequency)
SOURCE(gpu)
