<?xml version="1.0" encoding="utf-8"?>
<Project xmlns="http://schemas.microsoft.com/developer/msbuild/2003">
{%- if frameworks or has_source %}
  <!-- Where the library is built inside the project, its output has a second copy of the bindings. -->
  <ItemGroup>
    <Compile Remove="**/cudapack/*/bindings/{{ id }}.cs" />
  </ItemGroup>
{% endif %}
  <!-- .NET Framework and Mono know nothing of runtimes/, and look beside the program. -->
  <ItemGroup Condition="'$(TargetFrameworkIdentifier)' == '.NETFramework' or '$(TargetFrameworkIdentifier)' == ''">
    <{{ item }} Include="$(MSBuildThisFileDirectory)../runtimes/{{ rid }}/native/*" />
  </ItemGroup>
  <Target Name="{{ item }}_Copy" AfterTargets="ResolveAssemblyReferences">
    <ItemGroup>
      <ReferenceCopyLocalPaths Include="@({{ item }})" />
    </ItemGroup>
  </Target>

  <!-- A build keeps a copy whose size and date are unchanged, and two releases can share both. -->
  <Target Name="{{ item }}_Upgrade" BeforeTargets="_CopyFilesMarkedCopyLocal">
    <PropertyGroup>
      <{{ item }}_Wanted>{{ version }} {{ record }} $([MSBuild]::Escape($(OutDir)))</{{ item }}_Wanted>
    </PropertyGroup>
    <ReadLinesFromFile File="$(IntermediateOutputPath){{ id }}.copied">
      <Output TaskParameter="Lines" PropertyName="{{ item }}_Copied" />
    </ReadLinesFromFile>
    <ItemGroup Condition="'$({{ item }}_Copied)' != '$({{ item }}_Wanted)'">
      <{{ item }}_Old Include="@({{ item }})" />
      <{{ item }}_Old Include="@(ReferenceCopyLocalPaths->WithMetadataValue('NuGetPackageId', '{{ id }}'))" />
    </ItemGroup>
    <Delete Files="@({{ item }}_Old->'$(OutDir)%(DestinationSubDirectory)%(Filename)%(Extension)')" />
    <WriteLinesToFile File="$(IntermediateOutputPath){{ id }}.copied" Lines="$({{ item }}_Wanted)" Overwrite="true" />
  </Target>

  <!-- Publishing goes by dates as well, and a reproducible package's dates tell no age. -->
  <Target Name="{{ item }}_Publish" BeforeTargets="_CopyResolvedFilesToPublishPreserveNewest">
    <ItemGroup>
      <{{ item }}_Published Include="@(ResolvedFileToPublish->WithMetadataValue('NuGetPackageId', '{{ id }}')->'%(RelativePath)')" />
      <{{ item }}_Published Include="@({{ item }}->'%(Filename)%(Extension)')" />
    </ItemGroup>
    <Delete Files="@({{ item }}_Published->'$(PublishDir)%(Identity)')" />
  </Target>
</Project>
