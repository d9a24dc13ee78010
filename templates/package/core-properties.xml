<?xml version="1.0" encoding="utf-8"?>
<coreProperties xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns="http://schemas.openxmlformats.org/package/2006/metadata/core-properties">
  <dc:creator>{{ authors }}</dc:creator>
  <dc:description>{{ description }}</dc:description>
  <dc:identifier>{{ id }}</dc:identifier>
  <version>{{ version }}</version>
  <keywords>{{ tags }}</keywords>
  <lastModifiedBy>cudapack</lastModifiedBy>
</coreProperties>
