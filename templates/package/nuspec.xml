<?xml version="1.0" encoding="utf-8"?>
<package xmlns="http://schemas.microsoft.com/packaging/2013/05/nuspec.xsd">
  <metadata>
    <id>{{ id }}</id>
    <version>{{ version }}</version>
    <authors>{{ authors }}</authors>
    <description>{{ description }}</description>
{%- if license %}
    <license type="{{ license.kind }}">{{ license.text }}</license>
    <licenseUrl>{{ license.url|safe }}</licenseUrl>
{%- endif %}
{%- if icon %}
    <icon>{{ icon }}</icon>
{%- endif %}
{%- if readme %}
    <readme>README.md</readme>
{%- endif %}
{%- if homepage %}
    <projectUrl>{{ homepage }}</projectUrl>
{%- endif %}
    <tags>{{ tags }}</tags>
{%- if repository %}
    <repository type="git" url="{{ repository }}"{% if commit %} commit="{{ commit }}"{% endif %} />
{%- endif %}
{%- if is_build_tool %}
    <developmentDependency>true</developmentDependency>
    <packageTypes>
      <packageType name="Dependency" />
      <packageType name="Template" />
    </packageTypes>
{%- endif %}
{%- if frameworks %}
    <dependencies>
{%- for framework in frameworks %}
      <group targetFramework="{{ framework }}" />
{%- endfor %}
    </dependencies>
{%- endif %}
{%- if has_source %}
    <contentFiles>
      <files include="cs/any/*.cs" buildAction="Compile" />
    </contentFiles>
{%- endif %}
  </metadata>
</package>
