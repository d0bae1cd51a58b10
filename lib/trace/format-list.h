/*
 * Every format that is read. FORMAT(x) stands for `x_format`. In a folder that holds several, the
 * first of these is the trace. The file is read once for each use of the list.
 */
FORMAT(otf2)
FORMAT(otf)
FORMAT(tau)
FORMAT(json)
