<?xml version="1.0" encoding="UTF-8"?>
<schemalist gettext-domain="prof-viewer">
  <schema id="org.profviewer.ProfViewer" path="/org/profviewer/ProfViewer/">
    <key name="window-size" type="(ii)">
      <default>(1360, 900)</default>
      <summary>Window size</summary>
      <description>The width and the height of the window that was closed last.</description>
    </key>
    <key name="window-maximized" type="b">
      <default>false</default>
      <summary>Window maximized</summary>
      <description>Whether the window that was closed last was maximized.</description>
    </key>
    <key name="timeline-share" type="d">
      <range min="0" max="1"/>
      <default>0</default>
      <summary>Height of the timeline</summary>
      <description>Its share of the window’s height. With 0, the viewer chooses.</description>
    </key>
    <key name="inspector-share" type="d">
      <range min="0" max="1"/>
      <default>0</default>
      <summary>Width of the inspector</summary>
      <description>Its share of the window’s width. With 0, the viewer chooses.</description>
    </key>
    <key name="color-scheme" type="s">
      <choices>
        <choice value="system"/>
        <choice value="light"/>
        <choice value="dark"/>
      </choices>
      <default>'system'</default>
      <summary>Style</summary>
      <description>Whether the viewer is light, dark, or as the desktop is.</description>
    </key>
    <key name="wheel-zooms" type="b">
      <default>false</default>
      <summary>Zoom with the wheel</summary>
      <description>Whether the wheel alone zooms the timeline. Ctrl with the wheel then scrolls the lanes.</description>
    </key>
    <key name="drag-hint-shown" type="b">
      <default>false</default>
      <summary>The hint about dragging was shown</summary>
      <description>It is shown the first time that a range is selected.</description>
    </key>
    <key name="editor" type="s">
      <default>''</default>
      <summary>The editor for source files</summary>
      <description>A command, with %f for the file and %l for the line. If it is empty, the desktop’s text editor is used.</description>
    </key>
    <key name="inspector" type="b">
      <default>true</default>
      <summary>Show the inspector</summary>
      <description>Whether the pane that shows details of the selected event or span is visible.</description>
    </key>
    <key name="source-folders" type="a(ss)">
      <default>[]</default>
      <summary>Source folders</summary>
      <description>Pairs of a path prefix in traces and the folder that replaces it, in search order. An empty prefix matches every relative path.</description>
    </key>
    <key name="launch" type="(sss)">
      <default>('', '', '')</default>
      <summary>The last launch</summary>
      <description>The command, the working folder and the environment, as they were typed.</description>
    </key>
    <key name="remote-prof-trace" type="a{ss}">
      <default>{}</default>
      <summary>Path of prof-trace on remote hosts</summary>
      <description>Maps an ssh host, as typed, to the path of prof-trace, for hosts that do not have it on their PATH.</description>
    </key>
    <key name="recent-files" type="aay">
      <default>[]</default>
      <summary>Recent traces</summary>
      <description>The paths of the traces that were opened or saved, the latest first.</description>
    </key>
  </schema>
</schemalist>
