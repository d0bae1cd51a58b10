/*
 * What rankmon-threads prints for `rankmon stacks`: lines of fields, with tabs between them. A
 * remote shell may print other lines before the first.
 *
 *     rankmon-threads 1
 *     T  ASKED PID TID STATE WHOLE NAME     a thread; ASKED is the pid that it was found under
 *     F  FUNCTION OBJECT FILE LINE          its frames, from the innermost
 *     E  ASKED PID TID REASON               a thread that was not reached; with TID 0, a process
 *     end
 */
#pragma once

#define THREADS_PROGRAM "rankmon-threads" /* in PKGLIBDIR */
#define THREADS_FIRST_LINE THREADS_PROGRAM " 1"
#define THREADS_LAST_LINE "end"
