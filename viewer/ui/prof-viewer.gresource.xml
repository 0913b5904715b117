<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/org/profviewer/ProfViewer">
    <file alias="pv-final-stacks-bar.ui">app/pv-final-stacks-bar.ui</file>
    <file alias="pv-search-entry.ui">app/pv-search-entry.ui</file>
    <file alias="pv-trace-view.ui">app/pv-trace-view.ui</file>
    <file alias="pv-window.ui">app/pv-window.ui</file>
    <file alias="pv-cause-item-row.ui">inspector/pv-cause-item-row.ui</file>
    <file alias="pv-cause-row.ui">inspector/pv-cause-row.ui</file>
    <file alias="pv-causes.ui">inspector/pv-causes.ui</file>
    <file alias="pv-code-view.ui">inspector/pv-code-view.ui</file>
    <file alias="pv-critical-path-view.ui">inspector/pv-critical-path-view.ui</file>
    <file alias="pv-function-view.ui">inspector/pv-function-view.ui</file>
    <file alias="pv-inspector.ui">inspector/pv-inspector.ui</file>
    <file alias="pv-launch-form.ui">start/pv-launch-form.ui</file>
    <file alias="pv-process-chooser.ui">start/pv-process-chooser.ui</file>
    <file alias="pv-start-page.ui">start/pv-start-page.ui</file>
    <file alias="pv-unsaved-list.ui">start/pv-unsaved-list.ui</file>
    <file alias="pv-bookmark-row.ui">tabs/pv-bookmark-row.ui</file>
    <file alias="pv-bookmarks-tab.ui">tabs/pv-bookmarks-tab.ui</file>
    <file alias="pv-compare-tab.ui">tabs/pv-compare-tab.ui</file>
    <file alias="pv-diff-table.ui">tabs/pv-diff-table.ui</file>
    <file alias="pv-flame-tab.ui">tabs/pv-flame-tab.ui</file>
    <file alias="pv-flame-view.ui">tabs/pv-flame-view.ui</file>
    <file alias="pv-graph-tab.ui">tabs/pv-graph-tab.ui</file>
    <file alias="pv-locks-tab.ui">tabs/pv-locks-tab.ui</file>
    <file alias="pv-log-filter.ui">tabs/pv-log-filter.ui</file>
    <file alias="pv-log-view.ui">tabs/pv-log-view.ui</file>
    <file alias="pv-output-view.ui">tabs/pv-output-view.ui</file>
    <file alias="pv-query-tab.ui">tabs/pv-query-tab.ui</file>
    <file alias="pv-table-tab.ui">tabs/pv-table-tab.ui</file>
    <file alias="pv-table-view.ui">tabs/pv-table-view.ui</file>
    <file alias="pv-tabs.ui">tabs/pv-tabs.ui</file>
    <file alias="pv-lane-bar.ui">timeline/pv-lane-bar.ui</file>
    <file alias="pv-timeline.ui">timeline/pv-timeline.ui</file>
    <file alias="pv-canvas.ui">widgets/pv-canvas.ui</file>
    <file alias="pv-choice-row.ui">widgets/pv-choice-row.ui</file>
    <file alias="pv-code-settings.ui">widgets/pv-code-settings.ui</file>
    <file alias="pv-dialog.ui">widgets/pv-dialog.ui</file>
    <file alias="pv-preferences.ui">widgets/pv-preferences.ui</file>
    <file alias="pv-progress-row.ui">widgets/pv-progress-row.ui</file>
    <file alias="pv-text-table.ui">widgets/pv-text-table.ui</file>
    <file>style.css</file>
  </gresource>
  <gresource prefix="/org/profviewer/ProfViewer/icons/scalable/apps">
    <file>org.profviewer.ProfViewer.svg</file>
    <file>org.profviewer.ProfViewer-symbolic.svg</file>
    <file>pv-filter-symbolic.svg</file>
  </gresource>
</gresources>
