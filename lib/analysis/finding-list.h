/*
 * Every detector, in the order in which they run; each can see the findings of those before it.
 * The file is read once for each use of the list.
 */
