suites += {'tuning': files('../runtime/fixture.c', 'fake_clock.c', 'learn.c', 'select.c')}
stress_programs += {'tuning': files('stress.c')}
