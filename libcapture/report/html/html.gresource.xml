<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/org/profviewer/html">
    <file>page.html</file>
    <file>script.js</file>
    <file>style.css</file>
  </gresource>
</gresources>
