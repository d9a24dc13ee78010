<?xml version="1.0" encoding="utf-8"?>
<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">
  <Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml" />
  <Default Extension="psmdcp" ContentType="application/vnd.openxmlformats-package.core-properties+xml" />
{%- for extension in extensions %}
  <Default Extension="{{ extension|safe }}" ContentType="application/octet" />
{%- endfor %}
{%- for part in bare_parts %}
  <Override PartName="/{{ part|safe }}" ContentType="application/octet" />
{%- endfor %}
</Types>
