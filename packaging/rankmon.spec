# Build from the release tarball: rpmbuild -tb rankmon-VERSION.tar.gz
# docs/packages.md says how far this has been tried.

# Without the command there is no need of OTF2 3, which not every distribution has.
%bcond_without command

# The agent's entry points are in assembly, which link-time optimization does not see.
%global _lto_cflags %{nil}
# A back end is loaded only into a program that has its MPI, so neither MPI is a dependency.
%global __requires_exclude_from ^%{_libdir}/rankmon/librankmon-(check-)?(openmpi|mpich)\\.so$
%global __provides_exclude_from ^%{_libdir}/rankmon/

Name:           rankmon
Version:        0.1.0
Release:        1%{?dist}
Summary:        Monitor for cluster nodes and MPI jobs: the command and the agent
License:        BSD-3-Clause AND MIT
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc gcc-gfortran make pkgconfig systemd-rpm-macros
BuildRequires:  clang libbpf-devel libpfm-devel procps-ng-devel elfutils-devel
BuildRequires:  pkgconfig(cmocka) pkgconfig(gnutls) pkgconfig(inih) pkgconfig(jansson)
BuildRequires:  pkgconfig(libcurl) pkgconfig(libmicrohttpd) >= 0.9.71 pkgconfig(libsystemd)
BuildRequires:  pkgconfig(libzstd) pkgconfig(munge) pkgconfig(snappy) pkgconfig(sqlite3)
BuildRequires:  pkgconfig(zlib) openmpi-devel mpich-devel
%if %{with command}
BuildRequires:  otf2-devel >= 3.0 otf2
Requires:       %{name}-collector%{?_isa} = %{version}-%{release}
%endif
Requires:       %{name}-daemon%{?_isa} = %{version}-%{release}

%description
rankmon puts a job's MPI calls and its nodes' counters on one clock, and says
where the job's time went. This package has the rankmon command, the agent that
traces jobs of Open MPI and MPICH, and the agent's C and Fortran interface.

%package daemon
Summary:        Monitor for cluster nodes and MPI jobs: the node's daemon
Requires:       libpfm
%{?systemd_requires}

%description daemon
rankmond runs on every compute node. It samples the node and its jobs, and sends
the samples to a collector.

%package collector
Summary:        Monitor for cluster nodes and MPI jobs: the collector
%{?systemd_requires}

%description collector
The collector stores the nodes' samples, and serves them as JSON, as a web page
and to Prometheus.

%prep
%setup -q

%build
export PKG_CONFIG_PATH=%{_libdir}/openmpi/lib/pkgconfig:%{_libdir}/mpich/lib/pkgconfig
%configure --with-systemdsystemunitdir=%{_unitdir} --docdir=%{_docdir}/%{name} \
    %{!?with_command:--disable-command}
%make_build

%install
%make_install
find %{buildroot} -name '*.la' -delete
mkdir -p %{buildroot}%{_sysconfdir}/rankmon

%check
%make_build check

%post -p /sbin/ldconfig
%postun -p /sbin/ldconfig

%post daemon
systemd-sysusers rankmond.conf
%systemd_post rankmond.service

%preun daemon
%systemd_preun rankmond.service

%postun daemon
%systemd_postun_with_restart rankmond.service

%post collector
systemd-sysusers rankmon-collector.conf
%systemd_post rankmon-collector.socket rankmon-collector.service

%preun collector
%systemd_preun rankmon-collector.socket rankmon-collector.service

%postun collector
%systemd_postun_with_restart rankmon-collector.service

%files
%license LICENSE
%if %{with command}
%{_bindir}/rankmon
%{_datadir}/bash-completion/completions/rankmon
%{_mandir}/man1/*
%endif
%{_bindir}/rankmon-sampler
%{_includedir}/rankmon.*
%{_libdir}/librankmon.so*
%{_libdir}/pkgconfig/rankmon.pc
%{_libdir}/rankmon/
%{_mandir}/man3/*
%{_mandir}/man7/rankmon-agent.7*
%{_mandir}/man7/rankmon-check.7*
%{_mandir}/man8/rankmon-node.8*
%{_mandir}/man8/rankmon-sampler.8*
%{_mandir}/man8/rankmon-threads.8*

%files daemon
%license LICENSE
%dir %{_sysconfdir}/rankmon
%dir %{_docdir}/%{name}
%doc %{_docdir}/%{name}/rankmon.conf.example
%{_bindir}/rankmond
%{_datadir}/bash-completion/completions/rankmond
%{_mandir}/man5/*
%{_mandir}/man7/rankmon-tracks.7*
%{_mandir}/man8/rankmond.8*
%{_prefix}/lib/sysusers.d/rankmond.conf
%{_unitdir}/rankmond.service

%files collector
%license LICENSE
%dir %{_sysconfdir}/rankmon
%{_bindir}/rankmon-collector
%{_datadir}/bash-completion/completions/rankmon-collector
%{_datadir}/rankmon/
%{_mandir}/man5/*
%{_mandir}/man7/rankmon-tracks.7*
%{_mandir}/man8/rankmon-collector.8*
%{_prefix}/lib/sysusers.d/rankmon-collector.conf
%{_unitdir}/rankmon-collector.*

%changelog
* Fri Dec 25 2026 The rankmon authors <rankmon@example.org> - 0.1.0-1
- First release.
