<?xml version="1.0" encoding="utf-8"?>
<Project xmlns="http://schemas.microsoft.com/developer/msbuild/2003">
  <!-- .NET Framework and Mono know nothing of runtimes/, and look beside the program. -->
  <ItemGroup Condition="'$(TargetFrameworkIdentifier)' == '.NETFramework' or '$(TargetFrameworkIdentifier)' == ''">
    <{{ item }} Include="$(MSBuildThisFileDirectory)../runtimes/{{ rid }}/native/*" />
  </ItemGroup>
  <Target Name="{{ item }}_Copy" AfterTargets="ResolveAssemblyReferences">
    <ItemGroup>
      <ReferenceCopyLocalPaths Include="@({{ item }})" />
    </ItemGroup>
  </Target>

  <!-- Publishing keeps whichever file is newer, and a reproducible package's dates tell no age. -->
  <Target Name="{{ item }}_Publish" AfterTargets="ComputeFilesToPublish">
    <ItemGroup>
      <ResolvedFileToPublish Condition="'%(ResolvedFileToPublish.NuGetPackageId)' == '{{ id }}'">
        <CopyToPublishDirectory>Always</CopyToPublishDirectory>
      </ResolvedFileToPublish>
    </ItemGroup>
  </Target>
</Project>
