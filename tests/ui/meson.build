write_samples = executable('write-samples', 'write-samples.c', dependencies: sample_dep)
drag_source = executable('drag-source', 'drag-source.c', dependencies: dependency('gtk4'))
list_shortcuts = executable('list-shortcuts', 'list-shortcuts.c', ui_resources,
  objects: prof_viewer.extract_objects(ui_sources),
  c_args: ui_args,
  dependencies: ui_deps,
)

foreach name : ['compare', 'open', 'timeline', 'record', 'tabs', 'export', 'inspect', 'find', 'bad_input',
                'imported', 'flows', 'languages', 'faults', 'ranks', 'desktop', 'appearance', 'remote', 'multiple_sources',
                'keyboard', 'tab_order']
  test('ui-' + name.replace('_', '-'), python,
    args: ['-B', files('run.py'), 'test_' + name, prof_viewer, viewer_subject, write_samples, drag_source],
    depends: [compiled_schemas, translations, write_trace_fixture, pipeline_demo, prof_trace, stalls_example, list_shortcuts, service_example,
              fixture_programs],
    env: test_env,
    protocol: 'tap',
    suite: 'ui',
    timeout: 600,
  )
endforeach
