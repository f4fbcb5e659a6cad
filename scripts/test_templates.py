import unittest
from pathlib import Path

from boto3 import Session
from resolve_template import Stack, load
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator

TEMPLATES = Path(__file__).resolve().parent.parent / "cfn-templates"
CODE = {"CodeBucket": "bucket", "CodeKey": "key"}
ROLES = ["arn:aws:iam::444455556666:role/one", "arn:aws:iam::444455556666:role/team/two"]


def deploy(**parameters):
    template = load(TEMPLATES / "provider.yaml")
    required = {"ClusterName": "prod", "ClusterAccess": "ReadAll", **CODE}
    return Stack(template, required | parameters).resources()


def grants(resources):
    (policy,) = resources["Role"]["Policies"]
    return {
        action: statement["Resource"]
        for statement in policy["PolicyDocument"]["Statement"]
        for action in listed(statement["Action"])
    }


def listed(value):
    return value if isinstance(value, list) else [value]


def access_policies(resources):
    return {
        policy["PolicyArn"].removeprefix("arn:aws:eks::aws:cluster-access-policy/"): policy[
            "AccessScope"
        ]
        for policy in resources["AccessEntry"]["AccessPolicies"]
    }


class Provider(unittest.TestCase):
    def test_sam_deploys_the_same_stack(self):
        sam = load(TEMPLATES / "sam.yaml")
        sam["Resources"]["Function"]["Properties"]["CodeUri"] = {
            "Bucket": {"Ref": "CodeBucket"},
            "Key": {"Ref": "CodeKey"},
        }
        session = Session(region_name="us-east-1")
        translated = Translator({}, Parser(), boto_session=session).translate(sam, {})
        del translated["Resources"]["Function"]["Properties"]["Tags"]

        plain = load(TEMPLATES / "provider.yaml")
        for template in (translated, plain):
            template["Resources"]["Function"].pop("Metadata", None)
        for name in CODE:
            del plain["Parameters"][name]
        self.maxDiff = None
        self.assertEqual(translated, plain)

    def test_the_role_reaches_one_cluster_and_assumes_nothing(self):
        resources = deploy()
        scope = "us-east-1:111122223333"
        function = f"arn:aws:lambda:{scope}:function:{resources['Function']['FunctionName']}"
        self.assertEqual(
            grants(resources),
            {
                "eks:DescribeCluster": f"arn:aws:eks:{scope}:cluster/prod",
                "eks:ListPodIdentityAssociations": f"arn:aws:eks:{scope}:cluster/prod",
                "eks:DescribePodIdentityAssociation": (
                    f"arn:aws:eks:{scope}:podidentityassociation/prod/*"
                ),
                "eks:DescribeAddon": f"arn:aws:eks:{scope}:addon/prod/*/*",
                "iam:GetRole": "arn:aws:iam::111122223333:role/*",
                "iam:GetOpenIDConnectProvider": "arn:aws:iam::111122223333:oidc-provider/*",
                "cloudformation:DescribeStacks": f"arn:aws:cloudformation:{scope}:stack/*",
                "lambda:InvokeFunction": [function, f"{function}:$LATEST"],
                "logs:CreateLogStream": "<LogGroup.Arn>",
                "logs:PutLogEvents": "<LogGroup.Arn>",
            },
        )
        self.assertNotIn("ManagedPolicyArns", resources["Role"])

    def test_only_listed_roles_can_be_assumed(self):
        self.assertEqual(grants(deploy(AssumableRoleArns=",".join(ROLES)))["sts:AssumeRole"], ROLES)
        for wildcard in ("*", "arn:aws:iam::444455556666:role/*"):
            with self.assertRaisesRegex(ValueError, "AssumableRoleArns"):
                deploy(AssumableRoleArns=wildcard)

    def test_read_all_is_one_policy(self):
        self.assertEqual(
            access_policies(deploy(ClusterAccess="ReadAll")),
            {"AmazonEKSAdminViewPolicy": {"Type": "cluster"}},
        )

    def test_admin_access_is_one_policy(self):
        self.assertEqual(
            access_policies(deploy(ClusterAccess="Admin", EditNamespaces="dns")),
            {"AmazonEKSClusterAdminPolicy": {"Type": "cluster"}},
        )

    def test_a_proxy_reaches_the_environment(self):
        self.assertNotIn("Environment", deploy()["Function"])
        function = deploy(HttpsProxy="http://proxy.example:3128", NoProxy="a,b")["Function"]
        self.assertEqual(
            function["Environment"]["Variables"],
            {"HTTPS_PROXY": "http://proxy.example:3128", "NO_PROXY": "a,b"},
        )

    def test_edit_access_is_confined_to_the_listed_namespaces(self):
        self.assertEqual(
            access_policies(deploy(EditNamespaces="dns,apps"))["AmazonEKSEditPolicy"],
            {"Type": "namespace", "Namespaces": ["dns", "apps"]},
        )

    def test_the_step_up_ends_both_managed_policies(self):
        resources = deploy(ClusterAccess="Rbac", EditNamespaces="dns")
        self.assertEqual(access_policies(resources), {})
        self.assertEqual(resources["AccessEntry"]["KubernetesGroups"], ["eks-gate"])

    def test_the_access_entry_can_be_left_out(self):
        self.assertNotIn("AccessEntry", deploy(ClusterAccess="None"))

    def test_a_vpc_needs_subnets_and_security_groups(self):
        self.assertNotIn("VpcConfig", deploy()["Function"])
        resources = deploy(SubnetIds="subnet-0a,subnet-0b", SecurityGroupIds="sg-0c")
        self.assertEqual(
            resources["Function"]["VpcConfig"],
            {"SubnetIds": ["subnet-0a", "subnet-0b"], "SecurityGroupIds": ["sg-0c"]},
        )
        self.assertRegex(resources["Role"]["ManagedPolicyArns"][0], "VPCAccessExecutionRole$")
        with self.assertRaisesRegex(ValueError, "both SubnetIds and SecurityGroupIds"):
            deploy(SubnetIds="subnet-0a")

    def test_the_examples_import_what_the_provider_exports(self):
        provider = load(TEMPLATES / "provider.yaml")
        export = Stack(provider, {}).evaluate(provider["Outputs"]["ServiceToken"]["Export"]["Name"])
        imports = {
            resource["Properties"]["ServiceToken"]["Fn::ImportValue"]
            for example in TEMPLATES.glob("examples/*.yaml")
            for resource in load(example)["Resources"].values()
            if resource["Type"] == "Custom::EksGate"
        }
        self.assertEqual(imports, {export})

    def test_each_example_puts_its_gate_before_the_step_that_races(self):
        for example, gate, step in [
            ("adot", "CertManagerReady", "Adot"),
            ("external-dns", "IdentityReady", "ExternalDns"),
        ]:
            resources = load(TEMPLATES / f"examples/{example}.yaml")["Resources"]
            self.assertEqual(resources[gate]["Type"], "Custom::EksGate")
            self.assertEqual(resources[step]["DependsOn"], gate)
