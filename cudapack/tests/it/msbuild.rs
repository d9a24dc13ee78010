//! The MSBuild integration, through the real .NET SDK.
