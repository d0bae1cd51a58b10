ACLOCAL_AMFLAGS = -I m4
AM_DISTCHECK_CONFIGURE_FLAGS = CFLAGS=-O0

AM_CPPFLAGS = -include $(top_builddir)/config.h -iquote $(top_srcdir) -iquote $(top_srcdir)/lib \
	-DSYSCONFDIR='"$(sysconfdir)"' -DLOCALSTATEDIR='"$(localstatedir)"' \
	-DBINDIR='"$(bindir)"' -DPKGLIBDIR='"$(pkglibdir)"'
AM_CFLAGS = -std=gnu11 -pthread $(WARN_CFLAGS) $(SANITIZER_FLAGS)
AM_LDFLAGS = -Wl,--as-needed

bin_PROGRAMS =
check_PROGRAMS =
pkglib_LTLIBRARIES =

# Our own libraries are built only for a program that needs them, so a part that is left out
# takes its dependencies with it.
EXTRA_LTLIBRARIES =
CLEANFILES = $(EXTRA_LTLIBRARIES)

# CMocka programs that need only the daemon's libraries, the collector's, or those of everything.
daemon_tests =
collector_tests =
unit_tests =

EXTRA_DIST = CONTRIBUTING.md LICENSE README.md quickstart examples/ring.c \
	scripts/debian-archive.sh scripts/install-packages scripts/try-systems \
	.clang-format .clang-tidy .flake8

include man/module.am
include lib/base/module.am
include lib/wire/module.am
include lib/trace/module.am
include lib/trace/assemble.am
include lib/analysis/module.am
include lib/timeline/module.am
if WITH_AGENT
include agent/module.am
endif
include daemon/module.am
include daemon/jobs/module.am
include daemon/sources/tasks.am
include daemon/sources/perf/module.am
include daemon/sources/node.am
include web/module.am
include collector/module.am
include cli/module.am
include sampler/module.am
include units/module.am
include packaging/module.am
include tests/module.am
include tests/lint.am
include tests/bench/module.am
include tests/fuzz/module.am
include tests/failures/module.am
